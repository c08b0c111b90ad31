name: ci

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  image:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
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
            --volume "$PWD/infra/examples:/examples:ro" slateplane serve --host :: --policy /examples/contexts.yaml
          curl --fail --silent --retry 60 --retry-delay 1 --retry-all-errors http://127.0.0.1:8080/readyz
          key=$(docker exec gateway slateplane key create ci)
          curl --fail --header "Authorization: Bearer $key" http://127.0.0.1:8080/v1/whoami
      - if: failure()
        run: docker logs gateway

  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          cache: npm
      - run: npm ci
      # The runner comes with Docker, kind, kubectl and Helm.
      - run: npm run kind
      - name: The tenant's DNS runs, and kind enforces its boundary
        run: |
          kubectl -n team-dev wait --for=condition=NetworkEnforced tenantcluster/dev --timeout=3m
          timeout 120 sh -c 'until kubectl -n team-dev get pods -o name | grep coredns; do sleep 2; done'
          kubectl -n team-dev wait --for=condition=Ready pods --all --timeout=5m
      - if: failure()
        run: |
          kubectl describe tenantclusters,pods --all-namespaces
          kubectl -n slateplane-system logs -l app.kubernetes.io/name=slateplane --prefix --tail=200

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
      - run: npm run schema -- --check
      - run: npm run reference -- --check
      - run: clients/python/check
      # Where Docker answers, the suites use real k3s and LocalStack.
      - run: docker info
      - run: sudo apt-get update && sudo apt-get install --yes pgbouncer
      # Every group but `cluster`, which needs cgroup v1: hosted runners lack it. Under CI=true a missing program fails.
      - run: npm test -- unit postgres apiserver packaging docker

  # Each architecture is built on a runner of its own kind, and `publish` joins them under one tag.
  publish-image:
    if: github.ref_type == 'tag'
    needs: [image, kind, test]
    strategy:
      matrix:
        include:
          - { arch: amd64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 15
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: The tag names the package's version
        run: test "$GITHUB_REF_NAME" = "v$(jq --raw-output .version package.json)"
      - env:
          ARCH: ${{ matrix.arch }}
          TOKEN: ${{ github.token }}
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCH"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker build -f infra/Dockerfile -t "$image" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker push "$image"

  publish:
    needs: publish-image
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: npm ci --ignore-scripts
      - env:
          HELM: helm
          TOKEN: ${{ github.token }}
        run: |
          repository="ghcr.io/${GITHUB_REPOSITORY,,}" version="${GITHUB_REF_NAME#v}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker buildx imagetools create --tag "$repository:$version" "$repository:$version"-{amd64,arm64}
          npx tsx infra/package-chart.ts "$repository" "$RUNNER_TEMP"
          helm push "$RUNNER_TEMP/slateplane-$version.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
