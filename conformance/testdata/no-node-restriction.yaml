apiVersion: kubeverdict/v1
kind: Config
admission:
  disable: [NodeRestriction]
