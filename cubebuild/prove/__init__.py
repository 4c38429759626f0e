"""`cubebuild prove`: reasoning about a kernel at every size, and replaying what the solver finds against it."""
