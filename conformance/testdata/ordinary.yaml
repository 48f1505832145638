# Valid objects of common kinds, for TestMistakes to make mistakes in.
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {pod-security.kubernetes.io/warn: baseline}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 2
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: web, image: registry.example/web:1, imagePullPolicy: Always, securityContext: {privileged: false, capabilities: {add: [CHOWN]}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs, namespace: shop}
spec:
  selector: {matchLabels: {app: logs}}
  template:
    metadata: {labels: {app: logs}}
    spec:
      containers: [{name: main, image: registry.example/logs:1, volumeMounts: [{name: logs, mountPath: /logs, readOnly: true}]}]
      volumes: [{name: logs, hostPath: {path: /var/log, type: Directory}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: default, labels: {app: till}, annotations: {example.com/team: payments}}
data: {level: debug, app.conf: "retries = 3"}
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: default}
type: kubernetes.io/basic-auth
stringData: {username: till, password: made-up}
---
apiVersion: v1
kind: Service
metadata: {name: till, namespace: default}
spec:
  selector: {app: till}
  sessionAffinity: ClientIP
  ports: [{name: http, port: 80, targetPort: http, protocol: TCP}, {name: metrics, port: 9090}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: receipts, namespace: default}
spec: {accessModes: [ReadWriteOnce], storageClassName: fast, volumeMode: Filesystem, resources: {requests: {storage: 10Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: till, namespace: default}
spec:
  restartPolicy: Always
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{key: dedicated, operator: Equal, value: payments, effect: NoSchedule}]
  securityContext: {runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: main
      image: registry.example/till:1
      ports: [{name: http, containerPort: 8080}]
      env: [{name: LEVEL, valueFrom: {configMapKeyRef: {name: settings, key: level}}}, {name: REGION, value: north}]
      resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {memory: 128Mi}}
      readinessProbe: {httpGet: {path: /ready, port: http}, periodSeconds: 5}
      volumeMounts: [{name: scratch, mountPath: /tmp}]
  volumes: [{name: scratch, emptyDir: {sizeLimit: 1Gi}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ledger, namespace: default}
spec:
  replicas: 3
  serviceName: ledger
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}
  selector: {matchLabels: {app: ledger}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  template:
    metadata: {labels: {app: ledger}}
    spec: {containers: [{name: main, image: registry.example/ledger:1, volumeMounts: [{name: data, mountPath: /data}]}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report, namespace: default}
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        spec: {restartPolicy: Never, containers: [{name: main, image: registry.example/report:1, args: [--daily]}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: till, namespace: default}
spec:
  ingressClassName: public
  tls: [{hosts: [till.example.com], secretName: till-tls}]
  rules: [{host: till.example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: till, port: {number: 80}}}}]}}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: till, namespace: default}
spec:
  podSelector: {matchExpressions: [{key: app, operator: In, values: [till]}]}
  policyTypes: [Ingress]
  ingress: [{from: [{ipBlock: {cidr: 192.0.2.0/24, except: [192.0.2.0/28]}}], ports: [{port: 8080, protocol: TCP}]}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: ledger, namespace: default}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: ledger}
  minReplicas: 2
  maxReplicas: 5
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: ledger, namespace: default}
spec: {minAvailable: 50%, selector: {matchLabels: {app: ledger}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader, namespace: default}
rules: [{apiGroups: [""], resources: [configmaps], resourceNames: [settings], verbs: [get, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: ServiceAccount, name: default, namespace: default}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast}
provisioner: disk.example.com
reclaimPolicy: Retain
allowVolumeExpansion: true
parameters: {tier: ssd}
