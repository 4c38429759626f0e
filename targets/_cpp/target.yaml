target: _cpp
doc: What the dialects of C++ share. It is a base to extend, and generates nothing itself.
extends: _c

syntax:
  struct: |
    struct {name} {
    {members}
    };
    static_assert(sizeof({name}) == {size}, "{name} has {size} bytes");
  aligned_struct: |
    struct alignas({align}) {name} {
    {members}
    };
    static_assert(sizeof({name}) == {size}, "{name} has {size} bytes");

reserved: >-
  and and_eq bitand bitor catch char\d+_t class compl concept const_cast consteval constexpr constinit co_await
  co_return co_yield decltype delete dynamic_cast explicit export friend mutable namespace new noexcept not not_eq
  nullptr operator or or_eq private protected public reinterpret_cast requires static_cast template this throw try
  typeid typename using virtual wchar_t xor xor_eq
