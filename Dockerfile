# The services of a fleet's control plane. Agents run on their hosts, outside containers.
FROM node:24-bookworm-slim AS build
WORKDIR /source
COPY . .
RUN npm pack --pack-destination /tmp

FROM node:24-bookworm-slim
# For init-fleet.
RUN apt-get update \
  && apt-get install -y --no-install-recommends openssl \
  && rm -rf /var/lib/apt/lists/*
RUN --mount=from=build,source=/tmp,target=/packed \
  npm install --global /packed/billet-*.tgz && npm cache clean --force
ENV NODE_OPTIONS=--max-semi-space-size=32
USER node
ENTRYPOINT ["billet"]
CMD ["--help"]
