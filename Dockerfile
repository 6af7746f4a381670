# The one-shot migration service of docker-compose.yml.
FROM python:3.12-slim

WORKDIR /src
COPY pyproject.toml README.md lint-baseline.json ./
COPY lifekit lifekit
COPY migrations migrations
COPY procedures procedures
RUN pip install --no-cache-dir .

USER nobody
WORKDIR /
ENTRYPOINT ["lifekit"]
