package workspace

import (
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
)

// State is what some paths hold, taken as objects that exist.
type State struct {
	// Clusters has one entry for each root that deploys folders of the repository. All else is in one with no Name.
	Clusters []Cluster
	// Definitions and Skipped are as in Workspace.
	Definitions []*input.Item
	Skipped     []input.Skipped
}

// Cluster is the objects of one cluster, in the order in which they would be applied.
type Cluster struct {
	Name string
	// Items also holds a fault for each part that could not be read or built.
	Items []*input.Item
}

// ReadState reads paths as Read does, and returns the objects of each cluster.
func ReadState(paths []string, options Options) (*State, error) {
	options.isState = true
	read, err := Read(paths, options)
	if err != nil {
		return nil, err
	}
	state := &State{Definitions: read.Definitions, Skipped: read.Skipped}
	at := map[string]int{}
	for _, d := range read.Deployments {
		name := d.Cluster
		if !read.distinct[name] {
			name = ""
		}
		if _, seen := at[name]; !seen && len(d.Objects) > 0 {
			at[name], state.Clusters = len(state.Clusters), append(state.Clusters, Cluster{Name: name})
		}
		for _, object := range d.Objects {
			state.Clusters[at[name]].add(object, d.Client)
		}
	}
	return state, nil
}

func (c *Cluster) add(object deployment.Object, client deployment.Client) {
	if object.Object != nil && object.Object.GetNamespace() == "" && client.Namespace != "" {
		object.Object.SetNamespace(client.Namespace) // Loading takes it off a kind that has none.
	}
	isSame := func(other *input.Item) bool {
		return other.Object != nil && other.Object.GetName() == object.Object.GetName() &&
			other.Object.GetKind() == object.Object.GetKind() && other.Object.GetNamespace() == object.Object.GetNamespace()
	}
	isLeftAlone := object.Object != nil && object.IfPresent == deployment.Leave && slices.ContainsFunc(c.Items, isSame)
	if object.Skipped == "" && !isLeftAlone {
		c.Items = append(c.Items, object.Item)
	}
}

// Items returns those of every cluster.
func (s *State) Items() []*input.Item {
	var items []*input.Item
	for _, cluster := range s.Clusters {
		items = append(items, cluster.Items...)
	}
	return items
}

// Trusted is for state that is taken on trust, so that whatever is faulty or cannot be read is an error.
// It returns the objects, and a finding for each part that cannot be built here, such as a chart that was not pulled.
func Trusted(items []*input.Item) (objects []*input.Item, unseen []*finding.Finding, err error) {
	unread := []finding.Doubt{finding.Unreadable, finding.NotChecked, input.Outside}
	for _, item := range items {
		switch fault := item.Fault; {
		case fault == nil:
			objects = append(objects, item)
		case fault.IsUnknown() && !slices.Contains(unread, fault.Doubt):
			unseen = append(unseen, fault)
		default:
			return nil, nil, fault
		}
		if lost := item.LostText(); lost != nil {
			return nil, nil, lost
		}
	}
	return objects, unseen, nil
}
