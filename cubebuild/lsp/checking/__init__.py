"""What `cubebuild check` does, a variant at a time, and only for the variants that an edit can change."""
