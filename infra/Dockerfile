# From the repository's root: docker build -f infra/Dockerfile -t slateplane .
ARG NODE_IMAGE=docker.io/library/node:24-bookworm-slim

# Nothing here needs BuildKit. The image is for the builder's architecture, or for the one that --platform names.
FROM ${NODE_IMAGE} AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && chmod 755 dist/cli/main.js

FROM ${NODE_IMAGE}
COPY --from=build /src/package.json /src/LICENSE /app/
COPY --from=build /src/dist/cli /app/dist/cli
# The embedded database is the one dependency that is not in the bundle.
COPY --from=build /src/node_modules/@electric-sql/pglite /app/node_modules/@electric-sql/pglite
RUN ln -s /app/dist/cli/main.js /usr/local/bin/slateplane && install -d -o 1000 -g 1000 /data
WORKDIR /data
# A number, so that Kubernetes can verify runAsNonRoot.
USER 1000:1000
EXPOSE 8080
ENTRYPOINT ["slateplane"]
CMD ["serve", "--host=::"]
