kernel: cross_entropy
doc: |
  The negative log-likelihood of each row's label, from the row's logits.
  The label -100 gives a loss of 0, as in PyTorch. Any other that is not a class is an error.

variants:
  T: [f32, f16]

args:
  logits: in T[rows, classes]
  labels: in i32[rows]
  loss: out f32[rows]

compute: |
  top = max(logits, axis=1)
  total = sum(exp(logits - top[:, None]), axis=1)
  is_ignored = labels == -100
  label = u32(where(is_ignored, 0, labels))  # unsigned, so that a negative one does not count from the end
  loss = where(is_ignored, 0, log(total) - (logits[arange(rows), label] - top))

ranges:
  labels: [0, classes - 1]

# The logarithm of a sum near 1 has an absolute error, however small it is.
atol: 1e-5

tests:
  - name: known values
    inputs: {logits: [[5, 5, 5], [1000, 1001, 1002]], labels: [2, 0]}
    expect: {loss: [1.0986123, 2.407606]}
  - name: an ignored label
    inputs: {logits: [[1, 2], [.nan, 0], [3, 3]], labels: [-100, -100, 1]}
    expect: {loss: [0, 0, 0.6931472]}
  - name: random data
    sizes: {rows: 5, classes: [1, 63, 1043]}
    inputs:
      logits: normal(0, 2)
