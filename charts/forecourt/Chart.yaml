apiVersion: v2
name: forecourt
description: One market's nightly coverage checks, dealer rules and MongoDB sync, on Argo Workflows
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [argo-workflows, iceberg, mongodb]
