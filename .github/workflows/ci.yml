name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: docker build -f infra/Dockerfile -t slateplane .
      - name: Serve the example from the image, unprivileged
        run: |
          test "$(docker run --rm --entrypoint id slateplane -u)" = 1000
          docker run --detach --name gateway --read-only --cap-drop ALL --volume /data --publish 127.0.0.1:8080:8080 \
            --volume "$PWD/infra/examples:/examples:ro" slateplane serve --host 0.0.0.0 --policy /examples/contexts.yaml
          curl --fail --silent --retry 60 --retry-delay 1 --retry-all-errors http://127.0.0.1:8080/readyz
          key=$(docker exec gateway slateplane key create ci)
          curl --fail --header "Authorization: Bearer $key" http://127.0.0.1:8080/v1/whoami
      - if: failure()
        run: docker logs gateway

  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        node: [20, 24]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # The release test builds earlier releases from git history.
          fetch-depth: 0
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: npm ci
      - run: npm run lint
      - run: npm run typecheck
      - run: npm run manifests -- --check
      # Where Docker answers, the suites use real k3s and LocalStack.
      - run: docker info
      - run: sudo apt-get update && sudo apt-get install --yes pgbouncer
      # Every group but `cluster`, which needs cgroup v1: hosted runners lack it. Under CI=true a missing program fails.
      - run: npm test -- unit postgres apiserver packaging docker
