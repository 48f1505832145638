apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: cache
spec:
  interval: 10m
  chart:
    spec:
      chart: ./charts/cache
      sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
  values:
    host: cache.example.com
