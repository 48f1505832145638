package check

// rewrite passes every message about the entry through a function.
func (e *entry) rewrite(rewrite func(string) string) {
	r := &e.result
	r.Message = rewrite(r.Message)
	for i := range r.Causes {
		r.Causes[i].Message = rewrite(r.Causes[i].Message)
	}
	for i := range r.Warnings {
		r.Warnings[i] = rewrite(r.Warnings[i])
	}
	for i := range r.Explanation {
		r.Explanation[i].Rewrite(rewrite)
	}
	for i := range e.findings {
		e.findings[i].Message = rewrite(e.findings[i].Message)
	}
}
