apiVersion: v2
name: gpuwatt
description: GPU telemetry and power caps on every node with an AMD card
version: 0.3.0
appVersion: "0.3.0"
