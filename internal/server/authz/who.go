package authz

import (
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy"

	"github.com/kubeverdict/kubeverdict/internal/grant"
	"github.com/kubeverdict/kubeverdict/internal/server/informer"
)

// Holder is a subject that has some access, and what gives it.
type Holder struct {
	rbacv1.Subject
	Through string
}

// Includes reports whether a subject is a user, or one of the user's groups.
func Includes(subject rbacv1.Subject, who user.Info) bool {
	if subject.Kind == rbacv1.GroupKind {
		return slices.Contains(who.GetGroups(), subject.Name)
	}
	return grant.NameOf(subject) == who.GetName()
}

func (c *Chain) listed(a authorizer.Attributes) []Holder {
	if c.Listed == nil {
		return nil
	}
	return c.Listed(a)
}

// Holders returns who may make a request by system:masters, the Node authorizer, RBAC or a platform's list. The request's user is ignored.
func (c *Chain) Holders(a authorizer.AttributesRecord) []Holder {
	ctx := context.Background()
	holders := []Holder{{rbacv1.Subject{Kind: rbacv1.GroupKind, Name: user.SystemPrivilegedGroup}, "the API server itself"}}
	for _, binding := range c.Bindings(a.Namespace) {
		if (binding.Namespace == "" || binding.Namespace == a.Namespace) && binding.Allows(a) {
			for _, subject := range binding.Subjects {
				holders = append(holders, Holder{subject, binding.String()})
			}
		}
	}
	holders = append(holders, c.listed(a)...)

	mayAs := func(node string) bool {
		a.User = &user.DefaultInfo{Name: "system:node:" + node, Groups: []string{user.NodesGroup}}
		decision, _, _ := c.nodes.Authorize(ctx, a) // an error is no permission
		return decision == authorizer.DecisionAllow
	}
	if stranger := "-"; mayAs(stranger) { // no node has this name
		return append(holders, Holder{rbacv1.Subject{Kind: rbacv1.GroupKind, Name: user.NodesGroup}, "Node authorizer: " + c.relationship(stranger, a)})
	}
	for _, node := range c.nodeNames() {
		if mayAs(node) {
			holders = append(holders, Holder{rbacv1.Subject{Kind: rbacv1.UserKind, Name: a.User.GetName()}, "Node authorizer: " + c.relationship(node, a)})
		}
	}
	return holders
}

func (c *Chain) nodeNames() []string {
	names := sets.New[string]()
	nodes, _ := informer.Typed(c.informers).Core().V1().Nodes().Lister().List(labels.Everything())
	for _, node := range nodes {
		names.Insert(node.Name)
	}
	pods, _ := informer.Typed(c.informers).Core().V1().Pods().Lister().List(labels.Everything())
	for _, pod := range pods {
		names.Insert(pod.Spec.NodeName)
	}
	return sets.List(names.Delete(""))
}

// HeldRule is an RBAC rule that a user has, and the binding that gives it.
type HeldRule struct {
	rbacv1.PolicyRule
	Through string
}

// RulesOf returns a user's RBAC rules in a namespace, or for "" those that hold everywhere.
func (c *Chain) RulesOf(who user.Info, namespace string) []HeldRule {
	var held []HeldRule
	c.resolver.VisitRulesFor(context.Background(), who, namespace, func(source fmt.Stringer, rule *rbacv1.PolicyRule, _ error) bool {
		if rule != nil {
			held = append(held, HeldRule{*rule, source.String()})
		}
		return true
	})
	if _, isNode := identifier.NodeIdentity(who); isNode {
		for _, rule := range bootstrappolicy.NodeRules() {
			held = append(held, HeldRule{rule, "Node authorizer, for the objects related to the node"})
		}
	}
	return held
}
