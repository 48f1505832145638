# One application of the comparison: ten objects. NAME, TEAM and NUMBER differ from one to the next.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: NAME
  namespace: TEAM
  labels:
    app: NAME
spec:
  selector:
    matchLabels:
      app: NAME
  template:
    metadata:
      labels:
        app: NAME
    spec:
      serviceAccountName: NAME
      containers:
        - name: main
          image: example.com/NAME:NUMBER
          args: [--listen=:NUMBER]
          ports:
            - name: web
              containerPort: NUMBER
          env:
            - name: GREETING
              valueFrom:
                configMapKeyRef:
                  name: NAME
                  key: greeting
          livenessProbe:
            tcpSocket:
              port: web
          resources:
            limits:
              cpu: NUMBERm
              memory: 64Mi
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            seccompProfile:
              type: RuntimeDefault
            capabilities:
              drop:
                - ALL
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: NAME
  namespace: TEAM
spec:
  maxReplicas: NUMBER
  scaleTargetRef:
    kind: Deployment
    name: NAME
    apiVersion: apps/v1
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: NAME
  namespace: TEAM
spec:
  minAvailable: 50%
  selector:
    matchLabels:
      app: NAME
---
apiVersion: v1
kind: Service
metadata:
  name: NAME
  namespace: TEAM
spec:
  ports:
    - port: NUMBER
      targetPort: web
  selector:
    app: NAME
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: NAME
  namespace: TEAM
spec:
  rules:
    - http:
        paths:
          - pathType: Exact
            path: /NAME
            backend:
              service:
                name: NAME
                port:
                  number: NUMBER
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: NAME
  namespace: TEAM
spec:
  podSelector:
    matchLabels:
      app: NAME
  egress:
    - ports:
        - port: 443
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: NAME
  namespace: TEAM
data:
  greeting: hello from NAME
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: NAME
  namespace: TEAM
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: NAME
  namespace: TEAM
rules:
  - verbs: [get, update]
    apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [NAME]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: NAME
  namespace: TEAM
subjects:
  - kind: ServiceAccount
    name: NAME
roleRef:
  kind: Role
  name: NAME
  apiGroup: rbac.authorization.k8s.io
