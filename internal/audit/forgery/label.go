package forgery

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	psa "k8s.io/pod-security-admission/api"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Stake is what rests on a label.
type Stake int

// The stakes, rising.
const (
	// Information is for a label that kubelets are meant to set.
	Information Stake = iota
	// Placement is for one that only places workloads.
	Placement
	// Scope is for one that CEL, another policy engine or a Gateway goes by.
	Scope
	// Security is for one that Kubernetes' own guards go by.
	Security
)

// Label is a key of Nodes or of Namespaces that something trusts.
type Label struct {
	Kind     schema.GroupVersionKind
	Key      string
	Stake    Stake
	Trusters []Truster
	// Owner is the controller that is meant to write it, if any.
	Owner string
	// Refines is a label whose forgers need not be named again for this one.
	Refines *Label

	// values holds those that trusters look for.
	values []string
	// anyValue is set if some truster notices every value, and the label's absence.
	anyValue bool
	// onlyLoosens is set if its values turn a guard off, so that it does no harm to take one away.
	onlyLoosens bool
	// otherValues holds some that no truster looks for, to take a victim out of a selector.
	otherValues []string
	// trusterRights holds those by which a truster can be made to ignore it.
	trusterRights []right
}

// Truster is something that goes by a label.
type Truster struct {
	What string
	// Object and Path say where, if it is written anywhere.
	Object server.Target
	Path   objpath.Path

	// editable is set for a guard, which anyone who may edit it can make ignore the label.
	editable bool
}

func (l *Label) isPodSecurity() bool {
	return l.Kind == controller.NamespaceKind && (l.Key == psa.EnforceLevelLabel || l.Key == psa.EnforceVersionLabel)
}

// chooseValues settles what to try, once every truster is known. mentioned holds the values that policies compare the label with.
func (l *Label) chooseValues(mentioned []string) {
	usable := func(values []string) []string {
		return slices.DeleteFunc(distinct(values), func(value string) bool { return len(content.IsLabelValue(value)) > 0 })
	}
	switch {
	case l.isPodSecurity() && l.Key == psa.EnforceVersionLabel:
		l.values = []string{"v1.0"}
	case l.isPodSecurity():
		l.values = []string{string(psa.LevelPrivileged), string(psa.LevelBaseline)}
	default:
		l.values = usable(l.values)
		if len(l.values) == 0 {
			l.values, l.anyValue = []string{"true"}, true
		}
		l.otherValues = slices.DeleteFunc(usable(append([]string{"forged"}, mentioned...)), func(value string) bool { return slices.Contains(l.values, value) })
	}
}
