package store

import (
	"maps"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"

	"github.com/kubeverdict/kubeverdict/internal/seeded"
)

// TestTableAgreesWithAMap covers writes, nested rollbacks, listing order, and what a watcher is told.
func TestTableAgreesWithAMap(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		db := New(nil)
		table := db.Table(schema.GroupResource{Resource: "things"})
		model, watched := map[Key]*Row{}, map[Key]*Row{}
		table.Watch(true, func(old, current *Row) {
			if current == nil {
				delete(watched, old.Key)
			} else {
				watched[current.Key] = current
			}
		})
		keys := []Key{{"a", "x"}, {"a", "y"}, {"b", "x"}}
		var rollbacks []func()
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				row := &Row{Key: rapid.SampledFrom(keys).Draw(t, "key")}
				table.Put(row)
				model[row.Key] = row
			},
			"delete": func(t *rapid.T) {
				key := rapid.SampledFrom(keys).Draw(t, "key")
				table.Delete(key)
				delete(model, key)
			},
			"checkpoint": func(*rapid.T) {
				saved, rollback := maps.Clone(model), db.Checkpoint()
				rollbacks = append(rollbacks, func() { rollback(); model = saved })
			},
			"rollback": func(t *rapid.T) {
				if len(rollbacks) == 0 {
					t.Skip("no checkpoint")
				}
				rollbacks[len(rollbacks)-1]()
				rollbacks = rollbacks[:len(rollbacks)-1]
			},
			"": func(t *rapid.T) {
				var want []*Row
				for _, key := range keys {
					if model[key] != nil {
						want = append(want, model[key])
					}
				}
				if !slices.Equal(table.List(""), want) || !slices.Equal(slices.Concat(table.List("a"), table.List("b")), want) || !maps.Equal(watched, model) {
					t.Fatalf("listed %v and watched %v, want %v", table.List(""), watched, want)
				}
			},
		})
	})
}
