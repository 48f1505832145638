package access

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// BenchmarkQuery measures one query from the text of 5,000 bindings: parsing, loading and answering.
func BenchmarkQuery(b *testing.B) {
	const bindings = 5000
	var text strings.Builder
	for i := range bindings {
		fmt.Fprintf(&text, `---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: binding-%d}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: User, name: user-%[1]d}]
`, i)
	}
	question := Question{User: server.Identity{Name: "user-999"}, Verb: "list", Resource: "deploy"}
	for name, answers := range map[string]func(*cluster.Cluster) bool{
		"can-i": func(cluster *cluster.Cluster) bool {
			decision, err := CanI(cluster, question)
			return err == nil && decision.Allowed
		},
		"who-can": func(cluster *cluster.Cluster) bool {
			holders, err := WhoCan(cluster, question)
			return err == nil && len(holders.Subjects) > bindings
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				cluster, err := cluster.New(server.Options{}, input.Parse(input.File{}, []byte(text.String())).Items)
				if err != nil || !answers(cluster) {
					b.Fatal("wrong answer", err)
				}
			}
		})
	}
}
