# The gateway, the sweep and the admin function on AWS Lambda: `npm run deploy`. See docs/operating/aws.md.
service: slateplane
frameworkVersion: "4"
configValidationMode: error
# Settings come from the environment, or from .env.STAGE.
useDotenv: true

custom:
  # A setting that is not given is taken from this stack of infra/aws/database.yml.
  databaseStack: ${env:SLATEPLANE_DB_STACK, 'slateplane-${sls:stage}-database'}
  databaseHost: ${env:SLATEPLANE_DB_HOST, cf:${self:custom.databaseStack}.Host}
  secretArn: ${env:SLATEPLANE_DB_SECRET_ARN, cf:${self:custom.databaseStack}.SecretArn}
  subnetIds: ${env:SLATEPLANE_SUBNET_IDS, cf:${self:custom.databaseStack}.SubnetIds}
  securityGroupIds: ${env:SLATEPLANE_SECURITY_GROUP_IDS, cf:${self:custom.databaseStack}.ClientSecurityGroupId}
  # The longest wait of 25 s, with a new connection before it and a slow statement at its end. A model may need more.
  gatewayTimeout: ${env:SLATEPLANE_TIMEOUT, 40}

provider:
  name: aws
  stage: ${opt:stage, 'prod'}
  region: ${opt:region, env:AWS_REGION}
  runtime: nodejs24.x
  architecture: arm64
  # Memory buys CPU, which a first connection needs: two TLS handshakes must fit in three seconds.
  memorySize: 1024
  versionFunctions: false
  logRetentionInDays: ${env:SLATEPLANE_LOG_RETENTION_DAYS, 30}
  vpc:
    subnetIds: !Split [",", "${self:custom.subnetIds}"]
    securityGroupIds: !Split [",", "${self:custom.securityGroupIds}"]
  environment:
    # No login here: the functions read it from the secret.
    DATABASE_URL: postgres://${self:custom.databaseHost}:${env:SLATEPLANE_DB_PORT, '5432'}/${env:SLATEPLANE_DB_NAME, 'slateplane'}
    SLATEPLANE_DB_SECRET_ARN: ${self:custom.secretArn}
    SLATEPLANE_DB_PREPARE: ${env:SLATEPLANE_DB_PREPARE, 'true'}
    # The runtime ships the authorities of RDS in this file, and does not trust them unless told to.
    NODE_EXTRA_CA_CERTS: ${env:SLATEPLANE_DB_CA_FILE, '/var/runtime/ca-cert.pem'}

package:
  individually: true
  excludeDevDependencies: false
  patterns: ["!**", infra/aws/database-ca.pem]

functions:
  gateway:
    description: Serves records over HTTP and MCP, and the console
    handler: dist/lambda/gateway/index.handler
    package: { patterns: [dist/lambda/gateway/**, infra/aws/upstreams/**] }
    role: !Sub ${GatewayRole.Arn}
    timeout: ${self:custom.gatewayTimeout}
    # Each environment holds one connection, so this is also the gateway's share of the database's.
    reservedConcurrency: ${env:SLATEPLANE_CONCURRENCY, 50}
    environment:
      SLATEPLANE_AUDIENCE: ${env:SLATEPLANE_AUDIENCE, 'slateplane'}
      SLATEPLANE_ALLOWED_ORIGINS: ${env:SLATEPLANE_ALLOWED_ORIGINS, ''}
      SLATEPLANE_TIMEOUT: ${self:custom.gatewayTimeout}
      # A file in infra/aws/upstreams/, and the secrets that it names. See docs/contexts/upstreams.md.
      SLATEPLANE_UPSTREAMS: ${env:SLATEPLANE_UPSTREAMS, ''}
      # Under other names, so that a key which merely happens to be in the shell is not deployed.
      ANTHROPIC_API_KEY: ${env:SLATEPLANE_ANTHROPIC_API_KEY, ''}
      OPENAI_API_KEY: ${env:SLATEPLANE_OPENAI_API_KEY, ''}
      OTEL_EXPORTER_OTLP_ENDPOINT: ${env:SLATEPLANE_OTLP_ENDPOINT, ''}
    # Open to all: callers bring bearer tokens, which the gateway checks.
    url: true

  sweep:
    description: Archives or deletes expired records, and sends webhooks
    handler: dist/lambda/sweep/index.handler
    package: { patterns: [dist/lambda/sweep/**, infra/aws/upstreams/**] }
    role: !Sub ${SweepRole.Arn}
    timeout: 55
    reservedConcurrency: 1
    environment:
      # A file of its own with the upstreams that take webhooks, so that it needs none of the gateway's secrets.
      SLATEPLANE_UPSTREAMS: ${env:SLATEPLANE_WEBHOOK_UPSTREAMS, ''}
      WEBHOOK_SECRET: ${env:SLATEPLANE_WEBHOOK_SECRET, ''}
    # The next run is the retry.
    maximumRetryAttempts: 0
    maximumEventAge: 60
    events:
      - schedule: rate(1 minute)

  # No URL and no event: only an IAM principal with lambda:InvokeFunction can run it.
  admin:
    description: Runs migrate, apply, key, issuer and admin commands
    handler: dist/lambda/admin/index.handler
    package: { patterns: [dist/lambda/admin/**] }
    role: !Sub ${AdminRole.Arn}
    timeout: 900
    maximumRetryAttempts: 0

resources:
  - ${file(infra/aws/roles.yml)}
  - ${file(infra/aws/alarms.yml)}
