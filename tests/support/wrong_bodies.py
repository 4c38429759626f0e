"""Bodies that break a sentence of the format. In each, `‸` stands at what the error must underline."""

HEAD = """\
kernel: wrong
variants: {T: f32, WIDTH: 4, MODE: fast}
args:
  a: f32
  k: i32
  x: in f32[n]
  m: in i32[r, c]
  v: in f32[n] line=4
  b: in u8[n]
  y: out f32[n]
  w: inout i32[n]
launch: {cube_dim: 4, units: n}
"""

FUNCTIONS = """\
def twice(p):
    return p * 2
class Box:
    def __init__(self, p):
        self.p = p
"""

BODIES = [
    # Scope
    ("if k > 0:\n    t = 1.0\ny[0] = ‸t", "may not be assigned"),
    ("for i in range(k):\n    t = a\ny[0] = ‸t", "may not be assigned"),
    ("for i in range(k):\n    pass\nw[0] = ‸i", "may not be assigned"),
    ("while k > 0:\n    y[0] = ‸t\n    t = a", "assigned"),
    ("‸t += 1", "assigned"),
    ("y[0] = ‸ABSOLUTE_POSS", "ABSOLUTE_POS`"),
    ("exp = a\ny[0] = ‸exp(a)", "hides"),
    ("y[0] = ‸math.exp(a)", "math"),
    # Types
    ("w[0] = ‸fract(k)", "`fract` works on floats"),
    ("y[0] = ‸rotl(a, 1)", "`rotl` works on integers"),
    ("w[0] = ‸add_carry(k, k)[0]", "unsigned"),
    ("y[0] = ‸a + k", "f32 and i32"),
    ("t = a\nt = ‸k", "f32"),
    ("t = 0\nfor i in range(n):\n    ‸t += x[i]", "i32"),
    ("w[0] = ‸a", "f32"),
    ("w[0] = ‸k * 0.5", "0.5"),
    ("w[0] = ‸2.0", "2.0"),
    ("w[0] = ‸k / 2", "//"),
    ("w[0] = i32(‸b[0] + 256)", "256"),
    ("w[0] = i32(‸b[0] > -1)", "-1"),
    ("w[0] = ‸2**31", "fit"),
    ("y[0] = ‸1e39", "fit"),
    ("y[0] = x[‸a]", "integer"),
    ("y[0] = x[‸k > 0]", "integer"),
    ("y[0] = ‸a << 1", "f32"),
    ("y[0] = ‸~a", "f32"),
    ("w[0] = ‸sqrt(k)", "i32"),
    ("y[0] = ‸popcount(a)", "f32"),
    ("y[0] = ‸a if k > 0 else k", "f32 and i32"),
    ("y[0] = ‸clamp(a, 0)", "3"),
    ("y[0] = ‸f32(a, a)", "one"),
    ("y[0] = ‸bitcast(f32, b[0])", "u8"),
    ("y[0] = ‸T", "type"),
    ("y[0] = ‸MODE", "fast"),
    ("y[0] = ‸None", "None|nothing|no value"),
    ("y[0] = ‸T.epsilon", "epsilon"),
    # Compile time
    ("for i in unroll(‸k):\n    pass", "compile time"),
    ("size = 2\nsize += 2\ns = shared(f32, ‸size)", "compile time"),
    ("s = shared(f32, ‸n)", "compile time"),
    ("s = array(f32, ‸-1)", "-1|positive|at least"),
    ("s = array(f32, ‸2.5)", "2.5|integer|whole"),
    ("s = shared(‸4, f32)", "type"),
    ("s = shared(f32, 4, ‸fill=0)", "fill"),
    ("t = ‸table(f32, [1, a])", "compile time"),
    ("t = ‸table(u8, [1, 300])", "300"),
    ("t = table(f32, [1, 2])\n‸t[0] = 1", "table|constant"),
    ("w[0] = ‸1 // 0", "zero"),
    ("w[0] = ‸9**9**9", "limit"),
    ("w[0] = ‸1 << 10**9", "limit"),
    ("for i in range(0, n, ‸0):\n    pass", "zero|0"),
    ("for i in range(‸a):\n    pass", "integer"),
    ("for i in ‸unroll(10**9):\n    w[0] += i", "limit"),
    ("assert ‸WIDTH == 8, 'eight lanes'", "eight lanes"),
    ("U = f32 if k > 0 else ‸f16", "type"),
    # Tensors
    ("‸x[0] = 1", "input|read-only"),
    ("row = m[0]\n‸row[0] = 1", "input|read-only"),
    ("‸store(x, 0, v[0])", "input|read-only"),
    ("y[0] = ‸x[0, 0]", "ax[ie]s"),
    ("w[0] = ‸m[0]", "view|tensor"),
    ("y[0] = ‸x + 1", "tensor"),
    ("y[0] = ‸a[0]", "index"),
    ("w[0] = m.shape[‸2]", "2"),
    ("w[0] = m.shape[‸k]", "compile time"),
    ("t = ‸load(m, 0, 4)", "one"),
    ("t = load(x, 0, ‸5)", "5"),
    ("w[0] = ‸len(a)", "f32"),
    ("‸x.size = 3", "attribute"),
    ("for t in ‸x:\n    pass", "range"),
    # Lines
    ("y[0] = ‸v[0]", "line"),
    ("t = ‸v[0] + line(f32, 2)(0)", "lanes|line"),
    ("t = ‸line(f32, 4)(a, a)", "4"),
    ("t = line(f32, ‸5)(0)", "5"),
    ("y[0] = ‸line(f32, 1)(a)", "line"),
    ("y[0] = v[0][‸4]", "4"),
    ("if ‸v[0] > 0:\n    pass", "any|all"),
    # Functions
    ("y[0] = ‸twice(a, a)", "1 argument"),
    ("y[0] = ‸twice()", "`p`"),
    ("y[0] = ‸twice", "function"),
    ("y[0] = ‸Box(a).q", "`q`"),
    ("y[0] = ‸Box(a)", "Box"),
    ("p, q = ‸twice(a)", "unpack"),
    ("p, q = ‸a, a, a", "3"),
    # Swizzles and lines of three
    ("y[0] = ‸v[0].xy.z", "no lane `z`"),
    ("t = ‸v[0].xg", "xyzw"),
    ("t = v[0]\n‸t.xx = 1", "twice"),
    ("t = v[0]\nt.xy = ‸t.xyz", "line.f32, 2"),
    ("‸v[0].xy = 1", "read-only"),
    ("t = ‸cross(v[0], v[1])", "3 lanes"),
    ("t = ‸c32(v[0].xyz)", "3 lanes"),
    ("t = ‸f16x2(v[0].xyz)", "two by two"),
    # Atomics and planes
    ("atomic_add(‸m[0, 0], 1)", "input|read-only"),
    ("t = 0\natomic_add(‸t, 1)", "element"),
    ("s = array(i32, 2, fill=0)\natomic_add(‸s[0], 1)", "shared"),
    ("‸atomic_xor(y[0], a)", "f32"),
    ("‸atomic_add(w[0], a)", "f32"),
    ("w[0] = ‸atomic_store(w[1], 1)", "nothing|no value"),
    ("‸sync_cube(1)", "too many"),
    ("‸sync_cube", r"write `sync_cube\(\)`"),
    # Habits from other languages
    ("y[‸threadIdx.x] = a", "`UNIT_POS`, or `UNIT_POS_X`"),
    ("‸__syncthreads()", r"`sync_cube\(\)`"),
    ("y[0] = ‸math.exp(a)", "no prefix"),
    ("int ‸i = 0", "needs no type"),
    ("‸// nothing", "starts with `#`"),
    ("if (k < n) ‸{", "starts with `:`"),
    ("y[0] = 0.‸5f", "no suffix"),
    # Python that a body does not have
    ("‸import os", "import"),
    ("‸def f():\n    pass", "functions"),
    ("t = ‸lambda: 1", "lambda|supported"),
    ("t = ‸[i for i in range(3)]", "supported"),
    ("t = ‸{1: 2}", "supported"),
    ("‸try:\n    pass\nexcept E:\n    pass", "supported"),
    ("‸with x:\n    pass", "supported"),
    ("‸del x", "supported"),
    ("‸global k", "supported"),
    ("‸raise E", "supported"),
    ("t = ‸a @ a", "@|supported"),
    ("t = ‸k is 1", "is|supported"),
    ("‸break", "loop"),
    ("‸return a", "no value"),
    ("match ‸a:\n    case 1:\n        pass", "integer"),
    ("‸y[0] == a", "`=`"),
    ("if k > 0 ‸{", "never closed|syntax"),
    ("é = a; ü = é; y[0] = ‸nope", "nope"),
]

WITH_FUNCTIONS = [
    ("def f(p):\n    return ‸f(p)", "y[0] = f(a)", "recurse"),
    ("def f(p):\n    return g(p)\ndef g(p):\n    return ‸f(p)", "y[0] = f(a)", "recurse"),
    ("def f(p):\n    return ‸p + 0.5", "w[0] = f(k)", "0.5"),
    ("‸def f(p):\n    if p > 0:\n        return p", "y[0] = f(a)", "some paths"),
    ("def f(p, q):\n    if p > 0:\n        return p\n    return ‸q", "y[0] = f(a, k)", "i32"),
    ("def f():\n    return ‸t", "t = a\ny[0] = f()", "`t`"),
    ("def f(p):\n    ‸p[0] = 1", "f(x)", "input|read-only"),
    ("def f(p):\n    ‸break", "for i in range(n):\n    f(i)", "loop"),
    ("def f(p, ‸p):\n    return p", "y[0] = f(a, a)", "twice|duplicate"),
    ("class A(‸B):\n    pass", "t = A()", "inherit|base"),
    ("@‸jit\ndef f(p):\n    return p", "y[0] = f(a)", "decorator"),
    ("‸print(1)", "pass", "def"),
    ("class A:\n    ‸def __bool__(self):\n        return True", "pass", "`__bool__` is not supported"),
    ("class A:\n    ‸__neg__ = 1", "pass", "must be a method"),
    ("class A:\n    pass", "t = ‸A() + a", "`__add__` in `A`"),
    ("class A:\n    pass", "t = ‸a < A()", "`__gt__` in `A`"),
    ("class A:\n    def __neg__(self):\n        pass", "t = ‸-A()", "returns nothing"),
    ("class A:\n    def __iadd__(self, p):\n        pass", "t = A()\n‸t += a", "must return `self`"),
    ("class A:\n    def __getitem__(self, p):\n        return p", "t = A()[‸1:2]", "sliced"),
    ("class A:\n    def __getitem__(self, p):\n        return p", "t = A()\n‸t[0] = a", "`__setitem__`"),
    (
        "class A:\n    def __init__(self):\n        self.p = 0\n    def f(self):\n        self.p += 1",
        "t = A()\nif k > 0:\n    t = ‸A()\nt.f()",
        "different objects",
    ),
    ("pass", "y[0] = ‸unit_float(u32(k))", "library `random` has it"),
]
