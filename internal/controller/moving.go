package controller

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/controller/nodefeatures"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// The rules of Node Feature Discovery's own problems.
var RuleError, OutputDropped = nodefeatures.RuleError, nodefeatures.OutputDropped

// Accounts returns the user names of each Labeler.
func Accounts(cluster *server.Server, settings nodefeatures.Settings) map[string]sets.Set[string] {
	accounts := map[string]sets.Set[string]{}
	for _, c := range Labelers(Settings{NodeFeatures: settings}) {
		accounts[c.Name()] = c.Accounts(cluster)
	}
	return accounts
}

// Kinds lists those that a Labeler reads.
func Kinds(name string) []schema.GroupVersionKind {
	for _, c := range Labelers(Settings{}) {
		if c.Name() == name {
			return c.Kinds()
		}
	}
	return nil
}
