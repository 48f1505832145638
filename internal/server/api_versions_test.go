package server

import (
	"slices"
	"testing"
)

func TestAPIVersionsListSubresourcesUnderTheirResourcesVersion(t *testing.T) {
	s, err := New(Options{})
	if err != nil {
		t.Fatal(err)
	}
	kinds := s.APIVersions()
	if !slices.Contains(kinds, "apps/v1/Scale") || !slices.Contains(kinds, "v1/Eviction") || !slices.Contains(kinds, "apps/v1/Deployment") || slices.Contains(kinds, "policy/v1/Eviction") {
		t.Errorf("got %v", kinds)
	}
}
