"""The client's half of moving files by diffs. The agent only hashes and assembles; all searching happens here."""
