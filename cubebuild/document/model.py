"""The bases of every model that a file is checked against."""

from collections.abc import Iterator, Sequence
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field
from pydantic.fields import FieldInfo

FORMAT = 1


class Model(BaseModel):
    """Strict, because lax pydantic reads `true` as 1 and lets a misspelt key take its default."""

    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", defer_build=True)


class VersionedModel(Model):
    """The top of a file. `Document.validate` refuses a later format before it reads anything else."""

    format: int = Field(default=FORMAT, ge=1, le=FORMAT, description="The version of this file's format.")


def keys_at(model: type[Model], loc: Sequence[str | int]) -> dict[str, FieldInfo]:
    """The keys that a model accepts in the mapping at `loc`."""
    models = (each for each in types_at(model, loc) if _is_model(each))
    return {key: field for each in models for key, field in _fields(each).items()}


def types_at(annotation: Any, loc: Sequence[str | int]) -> Iterator[Any]:
    """Each type that the value at `loc` may have."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from types_at(arguments[0], loc)
    elif origin in (Union, UnionType):
        for member in arguments:
            yield from types_at(member, loc)
    elif not loc:
        yield annotation
    elif origin in (list, dict):
        yield from types_at(arguments[-1], loc[1:])
    elif _is_model(annotation) and (field := _fields(annotation).get(str(loc[0]))):
        yield from types_at(field.annotation, loc[1:])


def _is_model(annotation: Any) -> bool:
    return get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, Model)


def _fields(model: type[Model]) -> dict[str, FieldInfo]:
    model.model_rebuild()  # until it is built, a model that refers to itself has only the name
    return {field.alias or name: field for name, field in model.model_fields.items()}
