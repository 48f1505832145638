package plain

import "testing"

func TestMessage(t *testing.T) {
	for _, test := range []struct{ upstream, want string }{
		{"expected string, got &value.valueUnstructured{Value:8080}", "expected string, got 8080"},
		{"expected string, got &value.valueUnstructured{Value:true}", "expected string, got true"},
		{`expected string, got &value.valueUnstructured{Value:map[string]interface {}{"a":1}}`, "expected string, got a map"},
		{"expected list, got &{map[name:web]}", "expected list, got a map"},
		{"expected map, got &{[a b]}", "expected map, got a list"},
		{"spec.ports: expected list, got &{http}", `spec.ports: expected list, got "http"`},
		{"expected numeric (int or float), got string", "expected a number, got a string"},
		{"expected numeric (int or float), got []interface {}", "expected a number, got a list"},
		{
			"json: cannot unmarshal number into Go struct field ObjectMeta.metadata.labels of type string",
			"expected a string, got a number in metadata.labels",
		},
		{
			"json: cannot unmarshal number 1.5 into Go struct field DeploymentSpec.spec.replicas of type int32",
			"expected a whole number, got 1.5 in spec.replicas",
		},
		{"json: cannot unmarshal object into Go value of type []v1.Container", "expected a list, got a map"},
		{"cannot restore slice from map", "expected a list, got a map"},
		{"cannot convert int64 to string", "expected a string, got a whole number"},
		{"Invalid value: 0: must be between 1 and 65535", "Invalid value: 0: must be between 1 and 65535"},
	} {
		got := Message(test.upstream)
		if got != test.want {
			t.Errorf("%s\n got: %s\nwant: %s", test.upstream, got, test.want)
		}
		if again := Message(got); again != got {
			t.Errorf("a second pass turns %q into %q, so baselines would not match", got, again)
		}
	}
}
