"""Pictures of cells, for terminals and as images. Nothing here touches a database."""
