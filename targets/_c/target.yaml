target: _c
doc: What the languages of the C family share. It is a base to extend, and generates nothing itself.

types:
  bool: {name: bool, format: "%s"}
  i32: {name: int, lowest: (-2147483647 - 1), format: "%d"}
  u32: {name: unsigned, literal: "{0}u", format: "%u"}
  f32: {name: float, literal: "{0}f", inf: INFINITY, nan: NAN, format: "%g"}

syntax:
  let: const {type} {name} = {value}
  var: "{type} {name} = {value}"
  var_unset: "{type} {name}"
  array: "{type} {name}[{length}]"
  table: static const {type} {name}[{length}] = {{values}}
  function: static {result} {name}({parameters})
  parameter: "{type} {name}"
  struct: |
    typedef struct {
    {members}
    } {name};
    _Static_assert(sizeof({name}) == {size}, "{name} has {size} bytes");
  aligned_struct: |
    typedef struct __attribute__((aligned({align}))) {
    {members}
    } {name};
    _Static_assert(sizeof({name}) == {size}, "{name} has {size} bytes");
  member: "{type} {name};"
  array_member: "{type} {name}[{length}];"
  info: info.{name}
  if: if ({0})
  while: while ({0})
  forever: while (true)
  for: for ({setup}; {condition}; {advance})
  line: '#line {number} "{path}"'

casts:
  any to any: ({type}){0}

operations:
  add: +
  sub: "-"
  mul: "*"
  div: /
  neg: "-"
  trunc_div: /
  trunc_rem: {int: "%", float: fmod}
  raw_shl: "<<"
  raw_shr: ">>"
  bit_and: {bool scalar: "&&", any: "&"}
  bit_or: {bool scalar: "||", any: "|"}
  bit_xor: {bool scalar: "!=", any: ^}
  bit_not: "~"
  not: "!"
  and: "&&"
  or: "||"
  eq: ==
  ne: "!="
  lt: <
  le: <=
  gt: ">"
  ge: ">="
  if: "?:"
  where: {any scalar: "?:"}

reserved: >-
  alignas alignof asm auto bool break case char const continue default do double else enum extern false float for goto
  if inline int long register restrict return short signed sizeof static static_assert struct switch thread_local true
  typedef typeof union unsigned void volatile while
  size_t ptrdiff_t u?intptr_t u?int\d+_t NULL linux unix errno assert offsetof stdin stdout stderr EOF BUFSIZ
  math_errhandling HUGE_VAL\w* MAXFLOAT EDOM ERANGE RAND_MAX CHAR_BIT
  (M|FLT|DBL|HALF|FP)_[A-Z0-9]\w* (U?INT\d*|U?LL?ONG|U?SHRT|[SU]?CHAR|SIZE)_(MAX|MIN)
  info Info

library: >-
  main printf abort exit malloc calloc free memcpy memmove memset memcmp strlen abs labs llabs div ldiv rand random
  qsort time clock index select read write open close link signal sync pause pipe sleep remove rename system
  (a?(sin|cos|tan)h?|atan2|sincos|exp(2|10|m1)?|log(2|10|1p|b)?|ilogb|pow|sqrt|cbrt|hypot|erfc?|[lt]?gamma)[fl]?
  (fabs|floor|ceil|trunc|l?l?round|l?l?rint|nearbyint|fmod|remainder|remquo|copysign|nan|nextafter|fdim|fma)[fl]?
  (fmax|fmin|frexp|ldexp|modf|scalbl?n|finite|drem|significand|[jy][01n]|f(add|sub|mul|div))[fl]?
  signbit fpclassify is(nan|inf|finite|normal|less|lessequal|greater|greaterequal|lessgreater|unordered)
