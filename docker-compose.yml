# docker compose up -d
# Set LIFEKIT_PASSWORD before the first start, or the root password is a well-known default.
# Keep ' \ and " out of it: the mysql image pastes it into SQL unescaped.
name: lifekit

services:
  mysql:
    image: mysql:8.4.6
    environment:
      MYSQL_ROOT_PASSWORD: &password ${LIFEKIT_PASSWORD:-lifekit}
      MYSQL_DATABASE: lifekit
    ports:
      - 127.0.0.1:${LIFEKIT_PORT:-3306}:3306
    volumes:
      - data:/var/lib/mysql
    healthcheck:
      # Over TCP, because the image's first, temporary server answers on the socket only.
      # A refused login still counts as alive, so no password is needed.
      test: [CMD, mysqladmin, ping, --protocol=TCP, --host=127.0.0.1, --silent]
      interval: 2s
      timeout: 5s
      retries: 30
      start_period: 60s

  migrate:
    build: .
    depends_on:
      mysql:
        condition: service_healthy
    environment:
      # Kept out of the URL, so that it needs no percent-encoding.
      MYSQL_PWD: *password
      LIFEKIT_URL: mysql://root@mysql/lifekit
    command: [upgrade]
    restart: "no"

volumes:
  data:
