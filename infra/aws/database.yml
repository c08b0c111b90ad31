AWSTemplateFormatVersion: "2010-09-09"
Description: Postgres for slateplane, private and behind RDS Proxy. Deleting this stack leaves both running.

Parameters:
  VpcId:
    Type: AWS::EC2::VPC::Id
  SubnetIds:
    Type: List<AWS::EC2::Subnet::Id>
    Description: Private subnets, one in each of at least two zones
  InstanceClass:
    Type: String
    Default: db.t4g.small
  EngineVersion:
    Type: String
    Default: "17"
  MultiAz:
    Type: String
    AllowedValues: ["true", "false"]
    Default: "true"
    Description: Keep a standby in a second zone, at twice the price
  BackupRetentionDays:
    Type: Number
    MinValue: 1
    MaxValue: 35
    Default: 14
  SecretsManagerEndpoint:
    Type: String
    AllowedValues: ["true", "false"]
    Default: "true"
    Description: Say false if the VPC has such an endpoint, or the subnets have a NAT gateway
  ClusterSecurityGroupId:
    Type: String
    Default: ""
    AllowedPattern: (sg-[0-9a-f]+)?
    Description: The group of a Kubernetes cluster's nodes, whose controller may then connect too

Conditions:
  NeedsEndpoint: !Equals [!Ref SecretsManagerEndpoint, "true"]
  HasCluster: !Not [!Equals [!Ref ClusterSecurityGroupId, ""]]

Resources:
  ClientSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    DeletionPolicy: Retain
    UpdateReplacePolicy: Delete
    Properties:
      GroupDescription: Members may connect to the slateplane database proxy
      VpcId: !Ref VpcId

  ProxySecurityGroup:
    Type: AWS::EC2::SecurityGroup
    DeletionPolicy: Retain
    UpdateReplacePolicy: Delete
    Properties:
      GroupDescription: The slateplane database proxy
      VpcId: !Ref VpcId
      SecurityGroupIngress:
        - { IpProtocol: tcp, FromPort: 5432, ToPort: 5432, SourceSecurityGroupId: !Ref ClientSecurityGroup }
        - !If
          - HasCluster
          - { IpProtocol: tcp, FromPort: 5432, ToPort: 5432, SourceSecurityGroupId: !Ref ClusterSecurityGroupId }
          - !Ref AWS::NoValue

  DatabaseSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    DeletionPolicy: Retain
    UpdateReplacePolicy: Delete
    Properties:
      GroupDescription: The slateplane database
      VpcId: !Ref VpcId
      SecurityGroupIngress:
        - { IpProtocol: tcp, FromPort: 5432, ToPort: 5432, SourceSecurityGroupId: !Ref ProxySecurityGroup }

  SubnetGroup:
    Type: AWS::RDS::DBSubnetGroup
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      DBSubnetGroupDescription: slateplane
      SubnetIds: !Ref SubnetIds

  Database:
    Type: AWS::RDS::DBInstance
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      # With a name, CloudFormation refuses an update that would replace the database with an empty one.
      DBInstanceIdentifier: !Ref AWS::StackName
      Engine: postgres
      EngineVersion: !Ref EngineVersion
      DBInstanceClass: !Ref InstanceClass
      DBName: slateplane
      MasterUsername: slateplane
      # RDS keeps the password in Secrets Manager, and rotates it every seven days.
      ManageMasterUserPassword: true
      MultiAZ: !Ref MultiAz
      StorageType: gp3
      AllocatedStorage: "20"
      MaxAllocatedStorage: 500
      StorageEncrypted: true
      BackupRetentionPeriod: !Ref BackupRetentionDays
      CopyTagsToSnapshot: true
      DeletionProtection: true
      PubliclyAccessible: false
      DBSubnetGroupName: !Ref SubnetGroup
      VPCSecurityGroups: [!Ref DatabaseSecurityGroup]

  ProxyRole:
    Type: AWS::IAM::Role
    DeletionPolicy: Retain
    UpdateReplacePolicy: Delete
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: rds.amazonaws.com }, Action: sts:AssumeRole }
      Policies:
        - PolicyName: read-login
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !GetAtt Database.MasterUserSecret.SecretArn

  Proxy:
    Type: AWS::RDS::DBProxy
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      DBProxyName: !Ref AWS::StackName
      EngineFamily: POSTGRESQL
      RequireTLS: true
      RoleArn: !GetAtt ProxyRole.Arn
      Auth:
        - AuthScheme: SECRETS
          SecretArn: !GetAtt Database.MasterUserSecret.SecretArn
          ClientPasswordAuthType: POSTGRES_SCRAM_SHA_256
          IAMAuth: DISABLED
      VpcSubnetIds: !Ref SubnetIds
      VpcSecurityGroupIds: [!Ref ProxySecurityGroup]

  ProxyTarget:
    Type: AWS::RDS::DBProxyTargetGroup
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      DBProxyName: !Ref Proxy
      TargetGroupName: default
      DBInstanceIdentifiers: [!Ref Database]
      ConnectionPoolConfigurationInfo:
        MaxConnectionsPercent: 90
        # The default is two minutes, and the gateway gives up on a statement after four seconds.
        ConnectionBorrowTimeout: 3

  # A function in a VPC has no way to the internet, and so none to Secrets Manager.
  EndpointSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Condition: NeedsEndpoint
    Properties:
      GroupDescription: The Secrets Manager endpoint
      VpcId: !Ref VpcId
      SecurityGroupIngress:
        - IpProtocol: tcp
          FromPort: 443
          ToPort: 443
          CidrIp: 0.0.0.0/0
          Description: Private DNS sends the whole VPC here, so all of it must get in. The address is private

  Endpoint:
    Type: AWS::EC2::VPCEndpoint
    Condition: NeedsEndpoint
    Properties:
      ServiceName: !Sub com.amazonaws.${AWS::Region}.secretsmanager
      VpcEndpointType: Interface
      PrivateDnsEnabled: true
      VpcId: !Ref VpcId
      SubnetIds: !Ref SubnetIds
      SecurityGroupIds: [!Ref EndpointSecurityGroup]

Outputs:
  # A restore needs these two.
  SubnetGroupName:
    Value: !Ref SubnetGroup
  ProxySecurityGroupId:
    Value: !Ref ProxySecurityGroup
  # serverless.yml reads the rest.
  Host:
    Value: !GetAtt Proxy.Endpoint
  SecretArn:
    Value: !GetAtt Database.MasterUserSecret.SecretArn
  SubnetIds:
    Value: !Join [",", !Ref SubnetIds]
  ClientSecurityGroupId:
    Value: !Ref ClientSecurityGroup
