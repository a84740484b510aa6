(module
  (memory 1)
  (global $total (mut i32) (i32.const 0))
  (func (export "sum") (param $left i32) (result i32)
    (loop $next
      (global.set $total (i32.add (global.get $total) (i32.div_u (i32.load (local.get $left)) (local.get $left))))
      (br_if $next (local.tee $left (i32.sub (local.get $left) (i32.const 4)))))
    (global.get $total)))
