"""The Celery app, job handlers and the sweeper."""
