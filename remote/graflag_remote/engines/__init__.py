"""An engine queues packs and says how they stand: processes on one machine, or Docker Swarm."""
