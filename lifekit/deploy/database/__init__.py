"""What a server holds, and lifekit's own tables in it. Nothing here knows of revisions."""
