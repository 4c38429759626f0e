"""An architecture's figures, from which `profile` works out costs and occupancy."""

from pydantic import Field

from cubebuild.document import Model


class Hardware(Model):
    """A processor is NVIDIA's multiprocessor, and AMD's compute unit or, on RDNA, its pair of them."""

    device: str = Field(default="", description="A GPU of this architecture. Without one, there are no figures.")
    processors: int = Field(default=1, ge=1, description="How many that GPU has.")
    plane_dim: int = Field(default=32, ge=1, le=128, description="The lanes that make one request.")
    sector_bytes: int = Field(default=32, ge=16, description="The least that a request moves from a tensor.")
    widest_access: int = Field(
        default=16, ge=4, description="The most bytes that a lane moves at once. A call on a GPU avoids wider lines."
    )
    banks: int = Field(default=32, ge=4, description="Of shared memory, 4 bytes wide each.")
    wide_reads: list[int] = Field(
        default=[], description="Reads of 16 bytes: the first lane of each four that are served together with lane 0."
    )
    planes: int = Field(default=1, ge=1, description="The most that a processor holds.")
    cubes: int = Field(default=1, ge=1, description="Likewise.")
    barriers: int | None = Field(default=None, ge=1, description="A lower limit, for cubes of several planes.")
    partitions: int = Field(default=4, ge=1, description="The register files of a processor. A plane lives in one.")
    registers: int = Field(default=512, ge=1, description="In one file, for each lane.")
    register_granule: int = Field(default=8, ge=1, description="A unit's registers count as a multiple of this.")
    shared_bytes: int = Field(default=0, ge=0, description="Of a processor.")
    shared_granule: int = Field(default=1, ge=1, description="A cube's share counts as a multiple of these bytes.")
    shared_reserved: int = Field(default=0, ge=0, description="Bytes that the system adds to each cube's share.")
