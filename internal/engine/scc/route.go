package scc

import (
	"fmt"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"
)

var routeKind = schema.GroupKind{Group: routev1.GroupName, Kind: "Route"}

// validateGeneratedHost refuses a Route with no host if the first label of the one that OpenShift makes, NAME-NAMESPACE, is too long.
func validateGeneratedHost(a admission.Attributes) error {
	route := a.GetObject().(*unstructured.Unstructured)
	host, _, _ := unstructured.NestedString(route.Object, "spec", "host")
	subdomain, _, _ := unstructured.NestedString(route.Object, "spec", "subdomain")
	label := strings.ReplaceAll(route.GetName(), ".", "-") + "-" + a.GetNamespace()
	if host != "" || subdomain != "" || len(label) <= content.DNS1123LabelMaxLength {
		return nil
	}
	return apierrors.NewInvalid(routeKind, route.GetName(), field.ErrorList{
		field.Invalid(field.NewPath("spec", "host"), label, fmt.Sprintf("must be no more than %d characters", content.DNS1123LabelMaxLength)),
	})
}
