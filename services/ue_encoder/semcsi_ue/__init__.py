"""The UE service: pilots in, feedback out."""
