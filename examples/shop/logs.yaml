apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: logs
  namespace: shop
spec:
  selector:
    matchLabels: {app: logs}
  template:
    metadata:
      labels: {app: logs}
    spec:
      hostPID: true
      serviceAccountName: log-reader
      containers:
        - name: reader
          image: example.com/shop/logs:2.0
