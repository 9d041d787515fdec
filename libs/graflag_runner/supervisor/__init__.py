"""Runs methods: one process per run (`launch`, `execute`), packs of runs (`pack`), and a machine's queue (`queue`)."""
