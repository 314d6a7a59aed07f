"""Array routines that several components share. Each is tested against its plain version."""
