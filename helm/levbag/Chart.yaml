apiVersion: v2
name: levbag
description: An online classifier for Kafka, with standbys and scorers
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
keywords: [kafka, machine-learning, streaming]
