package objpath

import (
	"testing"

	"sigs.k8s.io/yaml"
)

func TestResolve(t *testing.T) {
	var object any
	err := yaml.Unmarshal([]byte(`
labels: {app: a, app.kubernetes.io/name: b}
verbs: [get, list]
containers:
  - {name: "a,b]", ports: [{port: 80}, {port: 53, protocol: UDP}, {port: 80, protocol: TCP}]}
  - {name: c}
`), &object)
	if err != nil {
		t.Fatal(err)
	}
	for field, want := range map[string]string{
		"labels[app.kubernetes.io/name]":                         "labels[app.kubernetes.io/name]",
		".labels.app.kubernetes.io/name":                         "labels[app.kubernetes.io/name]",
		"containers[1].name":                                     "containers[1].name",
		"containers.1.name":                                      "containers[1].name",
		`.containers[name="c"]`:                                  "containers[1]",
		`.containers[name="a,b]"].ports[port=53,protocol="UDP"]`: "containers[0].ports[1]",
		`.containers[name="a,b]"].ports[port=80,protocol="TCP"]`: "containers[0].ports[2]",
		`.verbs[="list"]`:                                        "verbs[1]",
		"containers[1].image":                                    "containers[1] (partial)",
		"containers[9]":                                          "containers (partial)",
		"label":                                                  " (partial)",
	} {
		path, complete := Resolve(field, object)
		got := path.String()
		if !complete {
			got += " (partial)"
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", field, got, want)
		}
	}
}
