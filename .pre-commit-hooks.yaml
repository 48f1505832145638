- id: kubeverdict
  name: kubeverdict
  description: Check Kubernetes manifests, kustomizations and Helm charts as the API server would.
  language: golang
  entry: kubeverdict check
  # It checks the whole repository after any change, since a generator or a chart may read a file of any type.
  args: [.]
  pass_filenames: false
  always_run: true
