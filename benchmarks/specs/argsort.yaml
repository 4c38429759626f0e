kernel: argsort_rows
args:
  x: in f32[rows, n]
  order: out i64[rows, n]
compute: order = argsort(x)
