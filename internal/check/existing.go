package check

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/workspace"
)

// LabelFindings gives the label controllers' findings on items that the cluster holds already, and leaves it as it is.
func LabelFindings(cluster *server.Server, items []*input.Item, options Options, found func(*input.Item, finding.Finding)) {
	defer cluster.Checkpoint()()
	a := &applier{Checker: &Checker{Options: options, cluster: cluster}}
	entries := make([]*entry, len(items))
	for i, item := range items {
		e := newEntry(item, &workspace.Unit{})
		e.target, e.result.Verdict = cluster.Canonical(e.target), Allowed
		entries[i] = e
	}
	if nodes := a.newNodeJudge(entries); len(nodes.entries) > 0 {
		nodes.existing = true
		nodes.run()
	}
	if len(cluster.CustomObjects(controller.ConstraintKind)) > 0 {
		levels := a.newLevelJudge(entries)
		for _, namespace := range server.All[*corev1.Namespace](cluster, controller.NamespaceKind) {
			levels.before[namespace.Name] = namespace.Labels
		}
		levels.all = nil // no workload is about to be replaced
		levels.run()
	}
	for _, e := range entries {
		for _, f := range e.findings {
			found(e.item, f)
		}
	}
}
