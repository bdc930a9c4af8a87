# Either service. The overlays give it a name, a label and its command.
apiVersion: apps/v1
kind: Deployment
metadata: {name: semcsi}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: semcsi}
  template:
    metadata:
      labels: {app.kubernetes.io/name: semcsi}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set SEMCSI_* variables
      terminationGracePeriodSeconds: 25
      containers:
        - name: service
          image: semcsi
          ports: [{name: http, containerPort: 8000}]
          env:
            # Callers then connect again now and then, and so reach the pods that autoscaling adds.
            - {name: SEMCSI_CONNECTION_AGE, value: "30"}
            - name: SEMCSI_API_KEY
              valueFrom:
                secretKeyRef: {name: semcsi, key: api-key, optional: true}
          # On another kind of processor than the one that built the image, it compiles at start.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]} # until the endpoint is withdrawn
          resources:
            requests: {cpu: "1", memory: 400Mi}
            limits: {cpu: "1", memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: tmp, mountPath: /tmp}] # for compiled code, and workers' metrics
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
---
apiVersion: v1
kind: Service
metadata: {name: semcsi}
spec:
  selector: {app.kubernetes.io/name: semcsi}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: semcsi}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: semcsi}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 50}
