"""Where Alembic meets the engine."""
