package stable

import (
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func TestMask(t *testing.T) {
	const given, made = "11111111-2222-4333-8444-555555555555", "99999999-2222-4333-8444-555555555555"
	masker := NewMasker(slices.Values([][]byte{[]byte(given + " 2999-01-01T00:00:00Z web-https")}))
	masker.Generated("web-")
	for text, want := range map[string]string{
		given:                                 given,
		made + " " + made:                     "00000000-0000-4000-8000-000000000001 00000000-0000-4000-8000-000000000001",
		time.Now().UTC().Format(time.RFC3339): Time,
		"2020-01-01T00:00:00Z":                "2020-01-01T00:00:00Z",
		"2999-01-01T00:00:00Z":                "2999-01-01T00:00:00Z",
		"kube-api-access-b2c4d":               "kube-api-access-xxxxx",
		"web-https cobweb-b2c4d":              "web-https cobweb-b2c4d",
		"web-b2c4d-b2c4d.shop":                "web-xxxxx-b2c4d.shop",
		"web-b2c4d web-front":                 "web-xxxxx web-front",
	} {
		if got := masker.Mask(text); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestSorted(t *testing.T) {
	a, b := field.Required(field.NewPath("a"), ""), field.Required(field.NewPath("b"), "")
	for want, status := range map[string]metav1.Status{
		`K "n" is invalid: [a: Required value, b: Required value]`: apierrors.NewInvalid(schema.GroupKind{Kind: "K"}, "n", field.ErrorList{b, a, b}).ErrStatus,
		"failed: errors:\n  .a: x\n  .b: x":                        {Message: "failed: errors:\n  .b: x\n  .a: x"},
		`p is forbidden: [maximum cpu usage per Pod is 1, but limit is 2, maximum memory usage per Pod is 1, but limit is 2]`: {
			Message: `p is forbidden: [maximum memory usage per Pod is 1, but limit is 2, maximum cpu usage per Pod is 1, but limit is 2]`,
		},
	} {
		if got := Sorted(&status).Message; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
