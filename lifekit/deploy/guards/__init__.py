"""Find the hazards in SQL that users wrote: lost data, and other databases."""
