apiVersion: v2
name: slateplane
description: A Kubernetes cluster for each team of AI agents, and one governed place for all of them to share state
type: application
version: 0.3.0
appVersion: 0.3.0
