apiVersion: v2
name: kubeverdict
description: The selector authorization webhook and the Pod Security label sync.
version: 0.1.0
kubeVersion: ">=1.34.0-0"
