;; A sum of a load and a scaled index, behind a branch.
(module (memory 1)
  (func (export "f") (param i32 i32) (result i32)
    (if (i32.lt_u (local.get 0) (i32.const 9)) (then (return (local.get 1))))
    (i32.add (i32.load (local.get 0)) (i32.shl (local.get 1) (i32.const 2)))))
;; After assemble:
;;| 	.text
;;| # 0:f
;;| .L140:
;;| 	cmp     $9, %edi
;;| 	jae     .L149
;;| 	mov     %rsi, %rdi
;;| 	ret
;;| .L149:
;;| 	shl     $2, %esi
;;| 	add     (%r15,%rdi), %esi
;;| 	mov     %rsi, %rdi
;;| 	ret
