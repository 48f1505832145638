package celreads_test

import (
	"testing"

	v1 "k8s.io/api/admissionregistration/v1"

	"github.com/kubeverdict/kubeverdict/internal/celreads"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// FuzzOf holds that no variable and no second expression can hide what the first one reads.
func FuzzOf(f *testing.F) {
	f.Add("object.spec.containers", "variables.v.all(c, c.image.startsWith('a'))")
	f.Add("variables.v", "has(oldObject.metadata.labels) ? oldObject.metadata.labels['a'] == 'b' : [object].exists(object, object.?a.orValue(1) > 0)")
	f.Add("{'a': params}", "Object{spec: Object.spec{a: variables['v']}} +")
	f.Fuzz(func(t *testing.T, variable, expression string) {
		uses := celreads.Of([]v1.Variable{{Name: "v", Expression: variable}}, "object.kind == 'Pod'", expression)
		if !uses.Reads(celreads.Object, objpath.Of("kind")) {
			t.Errorf("with %q and %q, object.kind is not read", variable, expression)
		}
		uses.ReadsBeyond(celreads.NamespaceObject, "metadata", "name")
	})
}
