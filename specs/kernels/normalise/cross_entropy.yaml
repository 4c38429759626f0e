kernel: cross_entropy
doc: |
  The negative log-likelihood of each row's label, from the row's logits.
  Every label must be a class: there is no label that is ignored, and one out of range gives a meaningless loss.

variants:
  T: [f32, f16]

args:
  logits: in T[rows, classes]
  labels: in i32[rows]
  loss: out f32[rows]

compute: |
  top = max(logits, axis=1)
  total = sum(exp(logits - top[:, None]), axis=1)
  loss = log(total) - (logits[arange(rows), labels] - top)

ranges:
  labels: [0, classes - 1]

# The logarithm of a sum near 1 has an absolute error, however small it is.
atol: 1e-5

tests:
  - name: known values
    inputs: {logits: [[5, 5, 5], [1000, 1001, 1002]], labels: [2, 0]}
    expect: {loss: [1.0986123, 2.407606]}
  - name: random data
    sizes: {rows: 5, classes: [1, 63, 1043]}
    inputs:
      logits: normal(0, 2)
