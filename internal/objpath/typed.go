package objpath

// Text returns the string at a path. It is empty if there is none, or something else.
func (p Path) Text(root any) string { return valueAt[string](p, root) }

// Map is Text for a map. It is not a copy.
func (p Path) Map(root any) map[string]any { return valueAt[map[string]any](p, root) }

// List is Map for a list.
func (p Path) List(root any) []any { return valueAt[[]any](p, root) }

func valueAt[T any](p Path, root any) T {
	value, _ := p.Get(root)
	typed, _ := value.(T)
	return typed
}
