package builtin

import (
	"slices"
	"testing"
)

func TestAPoolPicksTheLowestFreeOffset(t *testing.T) {
	const size, first = 40, 37
	for name, test := range map[string]struct {
		history func(*pool)
		want    []int
	}{
		"it wraps around":           {func(*pool) {}, []int{first, 38, 39, 0}},
		"it passes over one in use": {func(p *pool) { _, _ = p.Allocate(38) }, []int{first, 39, 0}},
		"it takes one back": {func(p *pool) {
			_, _, _ = p.AllocateNext()
			_, _, _ = p.AllocateNext()
			_ = p.Release(first)
		}, []int{first, 39}},
	} {
		offsets, _ := newPool(size, "", 0)
		test.history(offsets.(*pool))
		var got []int
		for range test.want {
			offset, _, _ := offsets.AllocateNext()
			got = append(got, offset)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestOnlyAnOffsetThatWasAskedForConflicts(t *testing.T) {
	offsets, _ := newPool(1, "", 0)
	picked, _, _ := offsets.AllocateNext()
	if _, free, _ := offsets.AllocateNext(); free {
		t.Error("a full pool gave an offset")
	}
	for _, want := range []bool{true, false} {
		if got, _ := offsets.Allocate(picked); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
