package snapshot

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

func TestAnExpiredContinueTokenStartsTheListAgain(t *testing.T) {
	namespace := func(name string) string { return `{"metadata": {"name": "` + name + `"}}` }
	var asked []string
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		list := func(next string, items ...string) {
			fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "NamespaceList", "metadata": {"continue": %q}, "items": [%s]}`, next, strings.Join(items, ","))
		}
		switch query := req.URL.Query(); {
		case req.URL.Path == "/version":
			fmt.Fprint(w, `{"major": "1", "minor": "36+"}`)
		case req.URL.Path == "/apis":
			fmt.Fprint(w, `{"groups": []}`)
		case req.URL.Path == "/api/v1":
			fmt.Fprint(w, `{"resources": [{"name": "namespaces", "kind": "Namespace"}]}`)
		case req.URL.Path != "/api/v1/namespaces":
			http.NotFound(w, req)
		case query.Has("continue"):
			asked = append(asked, "expired")
			w.WriteHeader(http.StatusGone)
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}`)
		case query.Has("limit"):
			asked = append(asked, "page")
			list("more", namespace("b"))
		default:
			asked = append(asked, "whole")
			list("", namespace("b"), namespace("a"))
		}
	}))
	defer api.Close()

	taken, err := Take(t.Context(), &rest.Config{Host: api.URL}, Options{Progress: func(int, int) {}})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, object := range taken.Objects {
		got = append(got, object.GetName())
	}
	got = slices.Concat(asked, got, []string{taken.Header.KubernetesVersion})
	if !slices.Equal(got, []string{"page", "expired", "whole", "a", "b", "1.36"}) {
		t.Errorf("got %v", got)
	}
}
