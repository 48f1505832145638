package forgery

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/kubeverdict/kubeverdict/internal/celreads"
	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// classes tells which names and objects admission cannot tell apart, so that one of each is enough to try.
// A policy tells them apart by the strings that it or its parameters hold, or by asking the authorizer.
type classes struct {
	// strings is sorted. places says where each stands: two that are only ever items of the same lists have the same.
	strings  []string
	places   map[string]string
	patterns []*regexp.Regexp
	// asksAuthorizer is set if what else an identity may do can decide a write.
	asksAuthorizer bool
	// readsNodeOfToken is set if a policy goes by the Node that an account's token names.
	readsNodeOfToken bool
	// opaque is set if an engine may compare a user with objects that we do not read, so that no two users are alike.
	opaque bool
	// readsAnyKind is set if an engine may compare a label's value with them, so that no two values are alike.
	readsAnyKind bool
	// plain is set if nothing is taken to be like anything else. Tests hold the search to that one.
	plain bool
	// labelValues holds, by key, the values that policies compare an object's own label with.
	labelValues map[string][]string
	known       map[string]string
	actorNames  map[*actor][]name
}

func newClasses(in Cluster) *classes {
	c := &classes{actorNames: map[*actor][]name{}, places: map[string]string{}, known: map[string]string{}, labelValues: map[string][]string{}}
	stored := cluster.Admission(in.Server)
	for i, object := range in.Given {
		if object.GroupVersionKind().Group == admissionv1.GroupName || in.steersAdmission(stored, object) {
			c.read(i, object)
		}
	}
	reads := in.EngineReads()
	c.asksAuthorizer = c.asksAuthorizer || reads.User
	c.opaque, c.readsAnyKind = reads.User && reads.AnyKind, reads.AnyKind
	delete(c.places, "")
	c.strings = slices.Sorted(maps.Keys(c.places))
	c.readsNodeOfToken = c.names(serviceaccount.NodeNameKey)
	for _, text := range c.strings {
		if pattern, err := regexp.Compile(text); err == nil && strings.ContainsAny(text, `^$[(|*+\`) {
			c.patterns = append(c.patterns, pattern)
		}
	}
	return c
}

// steersAdmission reports whether an object is a policy's parameters, an engine's policy, or an engine's settings, such as a ConfigMap.
func (c Cluster) steersAdmission(stored cluster.Stored, object server.Object) bool {
	takesAsParams := func(b *cluster.Binding) bool { return b.Takes(object) }
	takesAsSettings := func(engine server.Engine) bool {
		return slices.Contains(engine.Describe().Settings, server.TargetOf(object))
	}
	engine, kind := c.Engines().Find(object.GroupVersionKind().GroupKind())
	return slices.ContainsFunc(stored.Bindings, takesAsParams) || engine != nil && kind.Configures() || slices.ContainsFunc(c.Engines(), takesAsSettings)
}

// labelKeyOf returns the key in a path such as object.metadata.labels.tier; "" for any other path.
func labelKeyOf(path celreads.Path, root string) string {
	if len(path) != 4 || !slices.Equal(path[:3], celreads.Path{root, "metadata", "labels"}) || path[3] == celreads.Item {
		return ""
	}
	return path[3]
}

func (c *classes) read(number int, object server.Object) {
	alone := func(texts ...string) {
		for _, text := range texts {
			if !strings.HasSuffix(c.places[text], "\x00") {
				c.places[text] = text + "\x00"
			}
		}
	}
	uses, _ := celreads.Deciding(object.Object)
	c.asksAuthorizer = c.asksAuthorizer || uses.Reads(celreads.Authorizer, nil)
	alone(uses.Strings...)
	for _, use := range uses.Fields {
		if path := use.Path; len(path) > 3 && path[1] == "metadata" {
			alone(path[3]) // a key that is written as a field
		}
		if key := labelKeyOf(use.Path, celreads.Object); key != "" {
			c.labelValues[key] = append(c.labelValues[key], use.Compared...)
		}
	}
	objpath.Walk(object.Object, func(path objpath.Path, value any) bool {
		end := path[len(path)-1]
		if len(path) == 1 && end.Key == "metadata" || slices.Contains([]string{"status", "message", "messageExpression", "expression", "clientConfig"}, end.Key) {
			return false
		}
		text, isText := value.(string)
		switch words := wordsOf(text); {
		case !isText:
		case !end.IsIndex || len(words) != 1:
			alone(append(words, end.Key)...)
		case !strings.HasSuffix(c.places[words[0]], "\x00"):
			c.places[words[0]] += fmt.Sprint(number, path[:len(path)-1], ";")
		}
		return true
	})
}

func wordsOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" ,\n\"'", r) })
}

// names reports whether a policy holds exactly this text.
func (c *classes) names(text string) bool { return c.places[text] != "" }

// of returns the same text for two that every string and pattern relates to alike; "" if none does.
func (c *classes) of(text string) string {
	class, ok := c.known[text]
	if ok {
		return class
	}
	var marks []string
	for _, part := range c.strings {
		if strings.Contains(text, part) {
			marks = append(marks, c.places[part]+tie(text, part))
		}
	}
	for i, pattern := range c.patterns {
		if pattern.MatchString(text) {
			marks = append(marks, fmt.Sprint("~", i))
		}
	}
	if c.plain {
		marks = []string{text}
	}
	slices.Sort(marks)
	c.known[text] = strings.Join(slices.Compact(marks), " ")
	return c.known[text]
}

func (c *classes) ofEntries(entries map[string]string) (class string) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if named := c.of(key); named != "" {
			class += named + "=" + c.of(entries[key]) + ","
		}
	}
	return class
}

// anyNamespace asks ofActor about a request that may be made anywhere.
const anyNamespace = "*"

// ofActor also goes by the actor's roles, everywhere and in one namespace, if they can matter.
func (c *classes) ofActor(a *actor, namespace string, rolesMatter bool) string {
	class := a.subject.Kind + c.of(a.name()) + "/" + c.of(a.subject.Namespace) + "/" + a.member + "/" + a.node
	if a.client != nil { // RBAC has not proposed its requests, so the server may refuse them
		class += a.name() + a.unsure
	}
	if a.tokenHasNoNode {
		class += "no node"
	}
	// The server itself knows some names that begin with system:.
	if c.opaque || strings.HasPrefix(a.name(), "system:") && a.subject.Kind != rbacv1.ServiceAccountKind {
		class += a.name()
	}
	for _, b := range a.bindings {
		switch {
		case !rolesMatter && !c.asksAuthorizer:
		case b.Namespace == "" || b.Namespace == namespace:
			class += fmt.Sprint(" ", b.Namespace != "", b.role.id)
		case namespace == anyNamespace:
			class += fmt.Sprint(" ", b.Namespace, "/", b.role.id)
		}
	}
	return class
}
